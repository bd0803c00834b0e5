"""A report or a verdict, for people (`text`) and for programs (`json`, `sarif`, `github`)."""
