from crdtrack.cli.main import main

main()
