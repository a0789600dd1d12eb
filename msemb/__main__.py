from msemb.cli.main import main

main()
