"""Networks, losses, training and export. Only this package imports torch."""
