"""The C writer: one header and one source file, with no heap and no dependency beyond libm."""
