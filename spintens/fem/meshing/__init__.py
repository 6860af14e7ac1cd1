"""From a window to a mesh of the sizes wanted. Start at `mesher`."""
