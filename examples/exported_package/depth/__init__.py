from depth._compiled import stretch

__all__ = ["stretch"]
