"""What turns a trained model into answers: predictors, the MLflow registry, HTTP and Ray Serve."""
