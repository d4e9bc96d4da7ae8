from ayes.cli import main

main()
