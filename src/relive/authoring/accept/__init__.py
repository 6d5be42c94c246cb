"""`relive accept`: today's replay becomes a case's recording."""
