"""What the HTML reports share: templates, and charts in one style."""
