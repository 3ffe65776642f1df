"""The merge gate: does a receipt show that the wanted command passed on these very files?"""
