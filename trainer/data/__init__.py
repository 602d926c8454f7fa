"""Seasons of weather and prices, parted by use. The folders below read or generate them."""
