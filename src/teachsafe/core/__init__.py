"""What every other layer needs: errors, links into the book, and reading and writing text."""
