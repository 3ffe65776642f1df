"""Tells what a recorded agent did, from its recording and its trace together. Only a recorded run loads this.

`requests.py` reads what the model asked for, `matching.py` finds that among the programs that ran, `edits.py` stores
each change to a file, and `story.py` puts it all into the seal.
"""
