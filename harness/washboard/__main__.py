from washboard.cli import main

main()
