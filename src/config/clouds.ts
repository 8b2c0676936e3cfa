/* Claude on Amazon Bedrock and Google Vertex AI. The variables and addresses are those of Anthropic's SDK for each. */
import type { Problem } from './provider-problem.ts';

export type Cloud = { region: string; sdk: string } & (
  | { name: 'bedrock'; keys?: { awsAccessKey: string; awsSecretKey: string; awsSessionToken?: string } }
  | { name: 'vertex'; project: string }
);

export interface CloudAccess {
  cloud: Cloud;
  baseUrl: string;
  /** The variables of the cloud's own credentials, which tools may have other uses for. */
  credentialVariables: string[];
  /** The variables that say where a credential is. Their values are no secret. */
  pointerVariables: string[];
  problem?: Problem;
}

export function bedrockAccess(env: NodeJS.ProcessEnv): CloudAccess {
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1';
  const { AWS_ACCESS_KEY_ID: awsAccessKey, AWS_SECRET_ACCESS_KEY: awsSecretKey } = env;
  const awsSessionToken = env.AWS_SESSION_TOKEN || undefined;
  const keys = awsAccessKey && awsSecretKey ? { awsAccessKey, awsSecretKey, awsSessionToken } : undefined;
  return {
    cloud: { name: 'bedrock', sdk: '@anthropic-ai/bedrock-sdk', region, keys },
    baseUrl: `https://bedrock-runtime.${region}.amazonaws.com`,
    credentialVariables: [
      'AWS_ACCESS_KEY_ID',
      'AWS_SECRET_ACCESS_KEY',
      'AWS_SESSION_TOKEN',
      'AWS_CONTAINER_AUTHORIZATION_TOKEN',
    ],
    pointerVariables: [
      'AWS_WEB_IDENTITY_TOKEN_FILE',
      'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE',
      'AWS_CONTAINER_CREDENTIALS_RELATIVE_URI',
    ],
    problem: regionProblem(region, 'AWS_REGION'),
  };
}

const VERTEX_HOSTS = new Map([
  ['global', 'aiplatform.googleapis.com'],
  ['us', 'aiplatform.us.rep.googleapis.com'],
  ['eu', 'aiplatform.eu.rep.googleapis.com'],
]);

export function vertexAccess(env: NodeJS.ProcessEnv): CloudAccess {
  const region = env.CLOUD_ML_REGION || 'global';
  const project = env.ANTHROPIC_VERTEX_PROJECT_ID || env.GOOGLE_CLOUD_PROJECT || '';
  const noProject = { message: 'The provider "vertex" needs a project.', hint: 'Set ANTHROPIC_VERTEX_PROJECT_ID.' };
  return {
    cloud: { name: 'vertex', sdk: '@anthropic-ai/vertex-sdk', region, project },
    baseUrl: `https://${VERTEX_HOSTS.get(region) ?? `${region}-aiplatform.googleapis.com`}`,
    credentialVariables: [],
    pointerVariables: ['GOOGLE_APPLICATION_CREDENTIALS'],
    problem: project ? regionProblem(region, 'CLOUD_ML_REGION') : noProject,
  };
}

/** Checks a region's name, since it becomes part of the host name that credentials are sent to. */
function regionProblem(region: string, variable: string): Problem | undefined {
  if (/^[a-z\d-]+$/.test(region)) return undefined;
  return { message: `"${region}" is not the name of a region.`, hint: `Correct ${variable}.` };
}
