"""Text for people to read."""


def printable(text: str) -> str:
    """One line: a user's name for something may hold any character."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def area(square_metres: float) -> str:
    if square_metres >= 1e5:
        return f"{figure(square_metres / 1e6)} km²"
    return f"{figure(square_metres)} m²"
