"""The portal's side of agents: it serves their calls, and acts for those that are down."""
