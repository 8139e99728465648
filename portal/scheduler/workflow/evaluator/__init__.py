"""The rules of workflows, as pure functions: typed state and events in, decisions out."""
