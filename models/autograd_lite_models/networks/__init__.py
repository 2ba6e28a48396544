"""Neural networks as estimators: multilayer, convolutional, and any module of your own."""
