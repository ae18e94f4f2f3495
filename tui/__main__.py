from thinkin.tui.cli import main

main()
