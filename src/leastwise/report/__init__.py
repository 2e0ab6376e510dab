"""What people read: sentences, plots, the HTML page and the statistician's write-up."""
