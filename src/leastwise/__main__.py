from leastwise.cli.main import run

run()
