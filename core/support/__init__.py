"""What every other folder uses: errors, files, text, progress and limits."""
