"""KOBE (Chen et al., KDD 2019): writes a product description from a title, attributes and knowledge."""
