"""Nothing for Python code: Cython code cimports the functions that capi.pxd declares."""
