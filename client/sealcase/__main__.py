from sealcase.cli import program

program()
