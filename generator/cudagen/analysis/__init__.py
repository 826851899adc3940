"""diff, lookup and check. They read models, and build nothing."""
