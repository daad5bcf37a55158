"""The methods that Sondage is compared with. They run in an environment of their own."""
