from itcq.cli import main

main()
