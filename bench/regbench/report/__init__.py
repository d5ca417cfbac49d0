"""Tables, figures and the HTML page, from run folders alone."""
