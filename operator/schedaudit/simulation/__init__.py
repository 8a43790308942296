"""What the controllers do under each trigger, and the bounds that spare most rehearsals."""
