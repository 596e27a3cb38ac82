from vidmt.cli import main

main()
