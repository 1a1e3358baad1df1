"""What every package needs: errors, settings, files, pictures and progress."""
