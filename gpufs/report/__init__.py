"""A whole analysis of one study, and the page that presents it."""
