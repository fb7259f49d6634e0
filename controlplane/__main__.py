from controlplane.commands import main

main()
