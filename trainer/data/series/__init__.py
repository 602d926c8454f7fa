"""Weather and prices, from files and from the services that publish them."""
