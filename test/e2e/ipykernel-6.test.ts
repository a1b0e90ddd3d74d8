import { testAttaching } from '../attach/suite';
import { labPython } from '../support/python';

// Here, and not among the quick tests, since its environment is the one that has JupyterLab.
testAttaching(labPython);
