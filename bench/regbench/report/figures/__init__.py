"""Charts. `gallery` lists the kinds; each other module plans and draws a few of them."""
