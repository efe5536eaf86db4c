"""What every stage shares, and can change a result: parameters, tables, metrics, devices."""
