"""What the corpus commands run in workers, which alone load the frameworks."""
