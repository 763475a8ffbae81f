"""A model that looks around and acts. Each turn is one request, and the driver carries out what it asks for."""
