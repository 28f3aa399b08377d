"""`clpstnet-jpeg`: a message in the quantised DCT coefficients of a JPEG."""
