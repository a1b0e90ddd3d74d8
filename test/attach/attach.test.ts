import { testPython } from '../support/python';
import { testAttaching } from './suite';

testAttaching(testPython);
