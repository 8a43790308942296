"""These rules cover topology spread constraints."""
