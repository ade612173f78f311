from edgeda.cli import main

main()
