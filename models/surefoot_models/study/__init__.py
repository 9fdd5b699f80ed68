"""The user study of Narayanan, Lage and Doshi-Velez (2022): its materials, its page and its analysis."""
