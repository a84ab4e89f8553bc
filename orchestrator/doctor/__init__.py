"""`tieout doctor`: tests a machine, a cluster and a sweep's models, and says how to mend what fails."""
