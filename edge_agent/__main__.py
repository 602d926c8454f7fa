from heatpilot.edge_agent.cli import main

main()
