"""The parts of CLPSTNet (Liu, Zhang and Zhang, arXiv:2504.16364) that the cover families share."""
