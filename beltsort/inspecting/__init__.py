"""Inspects photos: with the trained model, against golden pictures, or with checks that need no teaching."""
