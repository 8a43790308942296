"""These modules decide whether a scenario goes wrong in every order of nodes, whatever the scheduler picks."""
