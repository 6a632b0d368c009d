from expertbank.cli.main import run

run()
