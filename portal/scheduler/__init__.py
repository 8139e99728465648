"""Jobs and their runs. Layers, from the top: actions, workflow, runs, jobs."""
