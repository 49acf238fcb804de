"""Time indices, lagged variables, trends and seasonality."""
