from beltsort.cli.app import main

main()
