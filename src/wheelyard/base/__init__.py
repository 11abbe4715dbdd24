"""What every stage needs: errors, files, processes, the terminal and the user cache."""
