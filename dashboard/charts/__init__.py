"""Plotly figures as plain data. A colour is the name of a CSS variable, so that charts follow the theme."""
