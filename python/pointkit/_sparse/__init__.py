"""The sparse tensor and its cache of kernel maps, which drop-ins for convolution share."""
